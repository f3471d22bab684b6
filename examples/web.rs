//! A small web service on the async API: members who sign up, and write posts.
//!
//!     cargo run --example web -- DIRECTORY [PORT]
//!     curl localhost:3000/members --json '{"email": "ann@example.com"}'
//!     curl localhost:3000/members/1/posts --json '{"text": "Hello"}'
//!     curl localhost:3000/members/1/posts
//!
//! A program of your own needs rowlock's feature `tokio`.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rowlock::prelude::*;
use rowlock::{AsyncDb, Error};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

#[derive(Table, Serialize, Deserialize)]
struct Member {
    #[key(auto)]
    #[serde(skip_deserializing)]
    id: u64,
    #[unique(ignore_case)]
    #[column(max_len = 254)]
    email: String,
}

#[derive(Table, Serialize, Deserialize)]
struct Post {
    #[key(auto)]
    #[serde(skip_deserializing)]
    id: u64,
    #[references(Member, on_delete = cascade)]
    #[serde(skip)]
    author: u64,
    #[column(max_len = 500)]
    text: String,
}

enum Failure {
    NoSuchMember,
    Database(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Database(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self {
            Failure::NoSuchMember | Failure::Database(Error::ForeignKey { .. }) => {
                (StatusCode::NOT_FOUND, "there is no such member").into_response()
            }
            Failure::Database(error) if error.is_duplicate(Member::EMAIL) => {
                (StatusCode::CONFLICT, "that address is taken").into_response()
            }
            Failure::Database(Error::InvalidValue { column, reason, .. }) => {
                (StatusCode::UNPROCESSABLE_ENTITY, format!("{column}: {reason}")).into_response()
            }
            Failure::Database(error) => {
                eprintln!("{error}");
                StatusCode::INTERNAL_SERVER_ERROR.into_response()
            }
        }
    }
}

/// The answer leaves only once the commit is durable.
async fn sign_up(State(db): State<AsyncDb>, Json(member): Json<Member>) -> Result<(StatusCode, Json<u64>), Failure> {
    let id = db.write(move |tx| tx.insert(&member)).await?;
    Ok((StatusCode::CREATED, Json(id)))
}

async fn member(State(db): State<AsyncDb>, Path(id): Path<u64>) -> Result<Json<Member>, Failure> {
    db.read(move |snapshot| snapshot.get::<Member>(id)).await?.map(Json).ok_or(Failure::NoSuchMember)
}

/// The member's posts go too.
async fn leave(State(db): State<AsyncDb>, Path(id): Path<u64>) -> Result<StatusCode, Failure> {
    let existed = db.write(move |tx| tx.delete::<Member>(id)).await?;
    if existed { Ok(StatusCode::NO_CONTENT) } else { Err(Failure::NoSuchMember) }
}

async fn publish(
    State(db): State<AsyncDb>,
    Path(author): Path<u64>,
    Json(post): Json<Post>,
) -> Result<(StatusCode, Json<u64>), Failure> {
    let post = Post { author, ..post };
    Ok((StatusCode::CREATED, Json(db.write(move |tx| tx.insert(&post)).await?)))
}

/// Both reads see one moment.
async fn latest_posts(State(db): State<AsyncDb>, Path(author): Path<u64>) -> Result<Json<Vec<Post>>, Failure> {
    db.read(move |snapshot| {
        snapshot.get::<Member>(author)?.ok_or(Failure::NoSuchMember)?;
        Ok(Json(snapshot.scan(Post::AUTHOR).prefix(author).rev().limit(20).collect::<Result<_, _>>()?))
    })
    .await
}

async fn service(dir: PathBuf) -> Result<Router, Error> {
    let db = AsyncDb::open_or_create(Db::builder().table::<Member>().table::<Post>(), dir).await?;
    Ok(Router::new()
        .route("/members", post(sign_up))
        .route("/members/{id}", get(member).delete(leave))
        .route("/members/{id}/posts", get(latest_posts).post(publish))
        .with_state(db))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let dir = args.next().ok_or("usage: web DIRECTORY [PORT]")?;
    let port = args.next().map_or(Ok(3000), |port| port.parse())?;
    let (service, listener) = (service(dir.into()).await?, TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?);
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, service).await?)
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    /// Returns the status and the body.
    async fn call(server: SocketAddr, request: &str, json: &str) -> (u16, String) {
        let headers = format!("Host: {server}\r\nConnection: close\r\nContent-Type: application/json");
        let request = format!("{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{json}", json.len());
        let (mut stream, mut response) = (TcpStream::connect(server).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut response).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    #[tokio::test]
    async fn members_sign_up_post_and_leave() {
        let (dir, listener) =
            (tempfile::tempdir().unwrap(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap());
        let server = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, service(dir.path().into()).await.unwrap()).into_future());

        assert_eq!(call(server, "POST /members", r#"{"email":"Ann@example.com"}"#).await, (201, "1".into()));
        assert_eq!(call(server, "GET /members/1", "").await, (200, r#"{"id":1,"email":"Ann@example.com"}"#.into()));
        for text in [r#"{"text":"one"}"#, r#"{"text":"two"}"#] {
            assert_eq!(call(server, "POST /members/1/posts", text).await.0, 201);
        }
        let posts = r#"[{"id":2,"text":"two"},{"id":1,"text":"one"}]"#;
        assert_eq!(call(server, "GET /members/1/posts", "").await, (200, posts.into()));
        assert_eq!(call(server, "POST /members/1/posts", &format!(r#"{{"text":"{:501}"}}"#, "")).await.0, 422);
        assert_eq!(call(server, "POST /members/9/posts", r#"{"text":"by nobody"}"#).await.0, 404);
        assert_eq!(call(server, "DELETE /members/1", "").await.0, 204);
        assert_eq!(call(server, "GET /members/1/posts", "").await.0, 404);

        let racers = [r#"{"email":"bo@example.com"}"#, r#"{"email":"BO@example.com"}"#].repeat(8);
        let racers: tokio::task::JoinSet<_> =
            racers.into_iter().map(|json| call(server, "POST /members", json)).collect();
        let mut statuses: Vec<_> = racers.join_all().await.into_iter().map(|(status, _)| status).collect();
        statuses.sort();
        assert_eq!(statuses, [&[201][..], &[409; 15]].concat());
    }
}
